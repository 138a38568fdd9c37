"""The baseline methods against which the BIRD and NPBin papers compare."""
