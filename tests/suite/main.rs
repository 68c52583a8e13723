mod conformance;
mod sample;
mod support;
mod yaml;
