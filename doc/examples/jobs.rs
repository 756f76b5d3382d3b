//! jobs.rs - records events from Rust, through the functions that need no macros.
//!
//!     rustc --edition 2021 jobs.rs $(pkg-config --libs-only-L flightrec)

use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int, c_uint, c_void};

const FREC_TIMED: c_uint = 1;
const FREC_STACK: c_uint = 2;

/// `frec_value`, with the members that this program needs.
#[repr(C)]
union Value {
    u: u64,
    f: f64,
    s: *const u8,
}

#[link(name = "flightrec")]
extern "C" {
    fn frec_start(settings: *const c_char) -> c_int;
    fn frec_error() -> *const c_char;
    fn frec_define(
        name: *const c_char,
        flags: c_uint,
        fields: *const c_char,
        event: *mut *mut c_void,
    ) -> c_int;
    fn frec_begin(event: *const c_void) -> u64;
    fn frec_end(event: *mut c_void, began: u64, values: *const Value);
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the text is never null, and lasts until this thread's next failure.
    let message = unsafe { CStr::from_ptr(frec_error()) };
    Err(message.to_string_lossy().into())
}

fn start(settings: &str) -> Result<()> {
    let settings = CString::new(settings)?;
    // SAFETY: the string is terminated, and is not kept.
    check(unsafe { frec_start(settings.as_ptr()) })
}

/// The library does not check values against fields, so each event gets a type that does.
struct JobEvent(*mut c_void);

impl JobEvent {
    fn define() -> Result<Self> {
        let name = CString::new("app.Job")?;
        let fields = CString::new("u64 id, strn name, f64 result")?;
        let (flags, mut event) = (FREC_TIMED | FREC_STACK, std::ptr::null_mut());
        // SAFETY: the strings are terminated, and are copied.
        check(unsafe { frec_define(name.as_ptr(), flags, fields.as_ptr(), &mut event) })?;
        Ok(Self(event))
    }

    fn time(&self, id: u64, name: &str, work: impl FnOnce() -> f64) -> f64 {
        // SAFETY: a type lasts as long as the process.
        let began = unsafe { frec_begin(self.0) };
        let result = work();
        let (s, u) = (name.as_ptr(), name.len() as u64);
        let values = [
            Value { u: id },
            Value { s },
            Value { u },
            Value { f: result },
        ];
        // SAFETY: the values match the fields; a strn takes two, and needs no terminator.
        unsafe { frec_end(self.0, began, values.as_ptr()) };
        result
    }
}

fn main() -> Result<()> {
    let job = JobEvent::define()?;
    if let Err(error) = start("dir=rec") {
        eprintln!("not recording: {error}");
    }
    println!("{}", job.time(1, "root", || 6.25_f64.sqrt()));
    println!("{}", job.time(2, "Größe", || 1.5_f64.powi(2)));
    Ok(())
}
