"""Changes of allelic effect between conditions."""
