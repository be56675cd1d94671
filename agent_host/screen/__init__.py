"""The desktop: its recording, and the employee's tools for it. The slim image has none."""
