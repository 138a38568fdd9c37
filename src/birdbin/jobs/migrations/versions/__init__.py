"""One module per schema change. The operations of a released migration never change."""
