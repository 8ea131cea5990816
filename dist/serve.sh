#!/bin/sh
# A manager of vfio-user back-end programs passes only options, such as --socket-path=PATH or --fd=NUMBER.
exec /usr/bin/hfi1-sim serve "$@"
