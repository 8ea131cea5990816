#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hfi1_fuzz::recordings(bytes));
