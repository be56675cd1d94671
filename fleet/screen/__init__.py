"""The live view of an employee's desktop, and the recordings of its sessions."""
