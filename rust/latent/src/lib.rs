//! Latent correlations and the graphical lasso.

mod bivariate;
mod cells;
mod condensed;
pub mod draw;
mod fisher;
pub mod glasso;
pub mod intervals;
mod lasso;
mod likelihood;
pub mod margin;
pub mod pairs;
pub mod partial;
pub mod presence;
mod profile;
mod tetrachoric;
