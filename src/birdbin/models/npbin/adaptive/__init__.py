"""The default imbalance method: NPBin with a null that is shifted to each site's background."""
