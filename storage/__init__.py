"""The SQLite log: schema, writer, reader and verification."""
