from . import glm, joint, latent

__all__ = ["glm", "joint", "latent"]
