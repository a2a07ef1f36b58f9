"""The directory that `patch_gensim` puts on `sys.path`, which spawned workers inherit."""
