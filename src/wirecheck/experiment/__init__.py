"""How an experiment is declared and run. It holds the rules of a fair trial, and knows no particular feature."""
