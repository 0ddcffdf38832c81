"""From a file's text to fields that have passed the schema and know their positions."""
