#!/bin/sh
# A package that is installed for the employee starts no service: that would run as another user.
[ -z "${FLEET_START_NOTHING:-}" ] || exit 101
