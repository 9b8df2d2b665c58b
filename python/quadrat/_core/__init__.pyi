from . import glm, joint, latent, paths

__all__ = ["glm", "joint", "latent", "paths"]
