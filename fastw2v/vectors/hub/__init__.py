"""Pretrained vectors from the Hugging Face Hub."""
