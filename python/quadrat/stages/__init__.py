"""The workflow's stages. Each module has `run(job)`, which reads files, calls the library and writes files."""
