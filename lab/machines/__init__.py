"""The servers of the lab's cloud: systemd-nspawn containers, their disks and their networks."""
