"""From fields to typed values, with the checks that the schema cannot make."""
