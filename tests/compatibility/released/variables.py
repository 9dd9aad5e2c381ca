# jupyter_rewind_config.py
c.RewindKernels.max_bytes = 8 * 2**30
c.RewindKernels.exclude = ["raw_*", "embeddings"]
