"""Networks, and the runtime that executes them. Importing any module here but `graph` imports torch."""
