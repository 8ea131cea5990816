//! Back ends of the small driver.
