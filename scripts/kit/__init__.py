"""What scripts/pack-kit sends to a machine with a card. It needs only Python 3.9's own library."""
