"""The outbound filter: finds secrets and personal numbers in what an employee writes.

A hit carries a kind and a place, never the text. The filter would rather miss than over-reach.
"""

from core.policy.filter.hits import Hit, Kind, describe
from core.policy.filter.scanner import scan, scan_file, scan_json, scan_name

__all__ = ["Hit", "Kind", "describe", "scan", "scan_file", "scan_json", "scan_name"]
