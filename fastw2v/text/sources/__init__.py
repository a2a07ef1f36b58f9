"""Readers that turn each kind of input into blocks of token ids."""
