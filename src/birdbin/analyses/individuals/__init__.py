"""What the analyses that match sites across samples and individuals share."""
