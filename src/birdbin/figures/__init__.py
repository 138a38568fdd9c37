"""Plot primitives. Figures are plotly JSON, which the pages and the report share."""
