"""One `Log`: its rows, their roles and their revelation; and the policies to be valued on it."""
