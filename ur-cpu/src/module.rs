//! Named sets of Rust kernels, and the binaries that refer to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use ur_core::{Result, error};

use crate::Group;

const MAGIC: &[u8] = b"ur-cpu modules\0";

static REGISTRY: Mutex<BTreeMap<String, Arc<Module>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Function {
    pub arguments: usize,
    pub body: Box<dyn Fn(&Group<'_>) + Send + Sync>,
}

/// Kernels and global variables for the built-in CPU device.
#[must_use]
pub struct Module {
    pub(crate) name: String,
    pub(crate) kernels: BTreeMap<String, Arc<Function>>,
    pub(crate) globals: BTreeMap<String, Vec<u8>>,
}

impl Module {
    /// An empty module. It takes the place of any earlier one of that name.
    pub fn new(name: &str) -> Self {
        Self { name: name.replace('\0', "\\0"), kernels: BTreeMap::new(), globals: BTreeMap::new() }
    }

    /// Adds a kernel that takes that many arguments. If `body` panics, the launch fails.
    pub fn kernel(
        mut self,
        name: &str,
        arguments: usize,
        body: impl Fn(&Group<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.kernels.insert(name.into(), Arc::new(Function { arguments, body: Box::new(body) }));
        self
    }

    /// Adds a global variable. Each build of a program gets its own, with this value.
    pub fn global<T: bytemuck::Pod>(mut self, name: &str, value: T) -> Self {
        self.globals.insert(name.into(), bytemuck::bytes_of(&value).to_vec());
        self
    }

    /// Makes the module known to this process, and returns a binary that refers to it, for
    /// [`ur_core::Program::from_binary`].
    pub fn register(self) -> Vec<u8> {
        let module = Arc::new(self);
        REGISTRY.lock().insert(module.name.clone(), Arc::clone(&module));
        encode(&[module])
    }
}

pub(crate) fn encode(modules: &[Arc<Module>]) -> Vec<u8> {
    let names: Vec<_> = modules.iter().map(|module| module.name.as_bytes()).collect();
    [MAGIC, &names.join(&0)].concat()
}

pub(crate) fn decode(binary: &[u8]) -> Result<Vec<Arc<Module>>> {
    let names = binary.strip_prefix(MAGIC).ok_or_else(|| {
        error!(ERROR_INVALID_BINARY, "the built-in CPU takes only binaries from Module::register")
    })?;
    let find = |name: &str| {
        let module = REGISTRY.lock().get(name).cloned();
        module.ok_or_else(|| {
            error!(ERROR_INVALID_BINARY, "module {name:?} is not registered in this process")
        })
    };
    String::from_utf8_lossy(names).split('\0').map(find).collect()
}
