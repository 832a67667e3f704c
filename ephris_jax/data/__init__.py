"""Users' tables and graph objects, and public data sets."""
