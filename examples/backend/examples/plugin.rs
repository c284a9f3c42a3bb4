//! Uses the backend from Rust, beside a built-in one.

// Naming the crate is all it takes to register the backend.
use ur_acme as _;
use ur_runtime::{Buffer, Context, Feature, Queue, QueueFlags};

fn main() -> ur_runtime::Result<()> {
    for device in ur_runtime::devices()? {
        let context = Context::new(std::slice::from_ref(&device))?;
        let queue = Queue::new(&context, &device, QueueFlags::empty())?;
        let buffer = Buffer::from_slice(&context, &[1u32, 2, 3, 4])?;
        queue.fill(buffer.all::<u32>().slice(1..3)?, 9, &[])?;
        let backend = device.platform().adapter().name();
        println!("{backend}: {:?}", queue.read(buffer.all::<u32>())?);
        println!("{}", device.capabilities().why(Feature::UsmShared));
    }
    Ok(())
}
