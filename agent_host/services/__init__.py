"""Programs that the employee declares, and that outlast its sessions."""
