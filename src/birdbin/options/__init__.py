"""Option types that analyses share. Each option is declared once, for every interface."""
