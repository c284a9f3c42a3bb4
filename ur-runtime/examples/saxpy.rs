//! Computes `y = a x + y` on every device that takes one of three forms of the kernel.
//!
//! `cargo run --release -p ur-runtime --example saxpy`

use ur_runtime::{Arg, Buffer, Context, Device, NdRange, Program, Queue, QueueFlags, Result};

const OPENCL_C: &str = "//!opencl-c
kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

const PTX: &str = "
.version 7.0
.target sm_50
.address_size 64
.visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y) {
    .reg .u32 %group, %size, %i;
    .reg .u64 %x, %y;
    .reg .f32 %a, %xi, %yi;
    mov.u32 %group, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mov.u32 %i, %tid.x;
    mad.lo.u32 %i, %group, %size, %i;
    ld.param.f32 %a, [a];
    ld.param.u64 %x, [x];
    ld.param.u64 %y, [y];
    mad.wide.u32 %x, %i, 4, %x;
    mad.wide.u32 %y, %i, 4, %y;
    ld.f32 %xi, [%x];
    ld.f32 %yi, [%y];
    fma.rn.f32 %yi, %a, %xi, %yi;
    st.f32 [%y], %yi;
    ret;
}";

fn rust_kernel() -> Vec<u8> {
    let module = ur_runtime::cpu::Module::new("saxpy").kernel("saxpy", 3, |group| {
        let (a, x, y) = (group.value::<f32>(0), group.pointer::<f32>(1), group.pointer::<f32>(2));
        for i in group.items().map(|item| item.global[0]) {
            // SAFETY: the launch has one work-item for each element.
            unsafe { *y.add(i) += a * *x.add(i) };
        }
    });
    module.register()
}

fn saxpy(device: &Device, binary: &[u8], a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>> {
    let context = Context::new(std::slice::from_ref(device))?;
    let queue = Queue::new(&context, device, QueueFlags::empty())?;
    let program = Program::from_binary(&context, device, binary)?;
    program.build("")?;

    let range = NdRange::new(&[x.len().min(y.len())]);
    let (x, y) = (Buffer::from_slice(&context, x)?, Buffer::from_slice(&context, y)?);
    // SAFETY: these are the kernel's arguments, and both buffers cover the range.
    unsafe {
        queue.launch(&program.kernel("saxpy")?, &range, &[Arg::value(&a), x.arg(), y.arg()], &[])?
    };
    queue.read(y.all())
}

fn main() -> Result<()> {
    let images =
        [("ur_cpu", rust_kernel()), ("opencl_c", OPENCL_C.into()), ("nvptx64", PTX.into())];
    for device in ur_runtime::devices()? {
        let Ok(choice) = device.select_binary(&images.each_ref().map(|image| image.0)) else {
            continue;
        };
        let y = saxpy(&device, &images[choice].1, 2.0, &[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0])?;
        println!("{}: {y:?}", device.name());
        assert_eq!(y, [12.0, 24.0, 36.0]);
    }
    Ok(())
}
