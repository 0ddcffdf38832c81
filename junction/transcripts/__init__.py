"""What an agent said and did in an attempt, and the digest of that which its successor gets."""
