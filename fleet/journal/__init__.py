"""The tamper-evident record of every act and decision."""
