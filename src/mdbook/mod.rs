//! All code that talks to mdBook, or uses its library to open a book.

mod manifest;
pub mod project;
pub mod protocol;
pub mod watched;
