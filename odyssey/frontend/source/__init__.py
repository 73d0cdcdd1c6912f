"""Files to statements: finding them, cpp, INCLUDE, columns, and cutting into program units."""
