"""The fleet at a glance, and the switch that halts its automation."""
