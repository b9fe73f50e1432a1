//! Hands a target to libFuzzer, which only `tests/fuzz/run` links in.
//!
//! A panic does not end the run. Its input is kept if it is the shortest yet to panic on that line.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::{CString, c_char, c_int},
    fs,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    process, slice, thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

type Target = Box<dyn FnMut(&[u8])>;

/// libFuzzer's own timeout works only on the main thread, which a test is not.
const HANG: Duration = Duration::from_secs(30);

static CURRENT: Mutex<Option<(Instant, Vec<u8>)>> = Mutex::new(None);

thread_local!(static TARGET: RefCell<Target> = RefCell::new(Box::new(|_| ())));

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *const *const c_char,
        test: extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

pub fn run(folder: PathBuf, seeds: &[Vec<u8>], target: Target) {
    let (corpus, findings) = (folder.join("corpus"), folder.join("findings"));
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
    keep_panics(findings.clone());
    watch_for_hang(findings.join("hang"));
    TARGET.set(target);

    let options = std::env::var("FUZZ_OPTIONS").unwrap_or_default();
    let own = ["fuzz".into(), format!("-artifact_prefix={}/", findings.display()), corpus.display().to_string()];
    let arguments = own.into_iter().chain(options.split_whitespace().map(Into::into));
    let arguments: Vec<_> = arguments.map(|argument| CString::new(argument).unwrap()).collect();
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    // SAFETY: the arguments outlive the call, which ends the process.
    unsafe { LLVMFuzzerRunDriver(&mut (pointers.len() as c_int), &mut pointers.as_ptr(), test) };
}

extern "C" fn test(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer lends `size` bytes for the length of the call, and never passes null.
    let input = unsafe { slice::from_raw_parts(data, size) };
    *CURRENT.lock() = Some((Instant::now(), input.into()));
    let _ = panic::catch_unwind(AssertUnwindSafe(|| TARGET.with_borrow_mut(|target| target(input))));
    *CURRENT.lock() = None;
    0
}

fn keep_panics(findings: PathBuf) {
    let shortest = Mutex::new(HashMap::new());
    panic::set_hook(Box::new(move |panic| {
        let input = CURRENT.lock().clone().map(|(_, input)| input).unwrap_or_default();
        let place = panic.location().map(|at| format!("{}-{}", at.file().replace('/', "-"), at.line())).unwrap();
        let mut shortest = shortest.lock();
        if shortest.get(&place).is_none_or(|length| input.len() < *length) {
            let name = format!("{}-{:04}", place.trim_start_matches('-'), input.len());
            fs::write(findings.join(format!("{name}.txt")), format!("{panic}\n")).unwrap();
            fs::write(findings.join(name), &input).unwrap();
            shortest.insert(place, input.len());
        }
    }));
}

fn watch_for_hang(path: PathBuf) {
    thread::spawn(move || {
        loop {
            thread::sleep(HANG / 4);
            if let Some((_, input)) = CURRENT.lock().as_ref().filter(|(start, _)| start.elapsed() > HANG) {
                fs::write(&path, input).unwrap();
                process::exit(1);
            }
        }
    });
}
