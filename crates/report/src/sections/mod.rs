//! One file for each section of the page.

pub(crate) mod backups;
pub(crate) mod certificates;
pub(crate) mod changes;
pub(crate) mod exposure;
pub(crate) mod health;
pub(crate) mod overview;
pub(crate) mod topology;
