"""How Sail gets the rows of each file format. `reading.py` lists which of them it may."""
