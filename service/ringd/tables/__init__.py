"""Users' tables of materials and positions, as JSON or as spreadsheets save them."""
