"""Files, standard input and data frames as tables of cells."""
