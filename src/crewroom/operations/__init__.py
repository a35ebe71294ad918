"""How an operation is declared, and the types that all operations share."""
