//! Names for the things that the chip has many of.

use std::marker::PhantomData;
use std::ops::{Add, Index, IndexMut};

use derive_more::Display;

/// One of a fixed number of like things. A value is always in range, so indexing with it cannot panic.
pub trait Instance: Copy {
    /// The number of instances.
    const COUNT: usize;
    /// The number of instances that lie side by side in BAR 0 before the register's stride applies.
    ///
    /// For the register table. Not part of the stable interface.
    #[doc(hidden)]
    const ADJACENT: usize = 1;

    /// The instance numbered `index` modulo [`Self::COUNT`].
    fn wrapping(index: usize) -> Self;

    /// The instance's number, from 0.
    fn index(self) -> usize;

    /// The instance numbered `index`, if there are so many.
    fn new(index: usize) -> Option<Self> {
        (index < Self::COUNT).then(|| Self::wrapping(index))
    }

    /// Every instance, in order.
    fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self::wrapping)
    }
}

impl Instance for () {
    const COUNT: usize = 1;

    fn wrapping(_: usize) {}

    fn index(self) -> usize {
        0
    }
}

macro_rules! instances {
    ($($(#[$meta:meta])* $name:ident($repr:ty) = $count:expr $(, shown as $text:literal)?;)*) => {$(
        #[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        $(#[display($text, _0)])?
        pub struct $name($repr);

        impl Instance for $name {
            const COUNT: usize = $count;

            #[inline]
            fn wrapping(index: usize) -> Self {
                Self((index % Self::COUNT) as $repr)
            }

            #[inline]
            fn index(self) -> usize {
                self.0.into()
            }
        }
    )*};
}

instances! {
    /// A PIO send context, by its hardware number.
    SendContext(u8) = 160;
    /// A receive context.
    RcvContext(u8) = 160;
    /// An SDMA engine.
    Engine(u8) = 16;
    /// An entry of a receive context's TID flow table.
    Flow(u8) = 32;
    /// An MSI-X vector.
    Vector(u8) = crate::MSIX_VECTORS;
    /// An HFI of a simulation.
    HfiId(u16) = 4096, shown as "hfi1_{}";
    /// A switch of a simulation.
    SwitchId(u16) = 1024;
}

impl Instance for (RcvContext, Flow) {
    const COUNT: usize = RcvContext::COUNT * Flow::COUNT;
    const ADJACENT: usize = Flow::COUNT;

    fn wrapping(index: usize) -> Self {
        (RcvContext::wrapping(index / Flow::COUNT), Flow::wrapping(index))
    }

    fn index(self) -> usize {
        self.0.index() * Flow::COUNT + self.1.index()
    }
}

/// A place in a plain array of `N` registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot<const N: usize>(usize);

impl<const N: usize> Slot<N> {
    /// The slot numbered `index` modulo `N`.
    pub const fn at(index: usize) -> Self {
        Self(index % N)
    }
}

impl<const N: usize> Instance for Slot<N> {
    const COUNT: usize = N;

    fn wrapping(index: usize) -> Self {
        Self::at(index)
    }

    fn index(self) -> usize {
        self.0
    }
}

/// Anything that feeds packets to the port.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Sender {
    /// A PIO send context.
    #[display("send context {_0}")]
    Pio(SendContext),
    /// An SDMA engine.
    #[display("SDMA engine {_0}")]
    Sdma(Engine),
}

impl Instance for Sender {
    const COUNT: usize = SendContext::COUNT + Engine::COUNT;

    fn wrapping(index: usize) -> Self {
        match (index % Self::COUNT).checked_sub(SendContext::COUNT) {
            Some(engine) => Self::Sdma(Engine::wrapping(engine)),
            None => Self::Pio(SendContext::wrapping(index % Self::COUNT)),
        }
    }

    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Pio(context) => context.index(),
            Self::Sdma(engine) => SendContext::COUNT + engine.index(),
        }
    }
}

/// One `T` for each instance of `I`.
#[derive(Clone, Debug)]
pub struct Each<I, T>(Box<[T]>, PhantomData<I>);

impl<I: Instance, T> Each<I, T> {
    /// Builds the value for each instance in turn.
    pub fn from_fn(build: impl FnMut(I) -> T) -> Self {
        Self(I::all().map(build).collect(), PhantomData)
    }
}

impl<I: Instance, T: Default> Default for Each<I, T> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<I: Instance, T> Index<I> for Each<I, T> {
    type Output = T;

    fn index(&self, instance: I) -> &T {
        &self.0[instance.index()]
    }
}

impl<I: Instance, T> IndexMut<I> for Each<I, T> {
    fn index_mut(&mut self, instance: I) -> &mut T {
        &mut self.0[instance.index()]
    }
}

/// Like [`Each`], for a kind of which few instances are usually there. A value is made when it is first changed.
#[derive(Debug)]
pub struct Sparse<I, T> {
    values: Vec<T>,
    blank: T,
    instances: PhantomData<I>,
}

impl<I, T: Default> Default for Sparse<I, T> {
    fn default() -> Self {
        Self { values: Vec::new(), blank: T::default(), instances: PhantomData }
    }
}

impl<I: Instance, T> Index<I> for Sparse<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, instance: I) -> &T {
        self.values.get(instance.index()).unwrap_or(&self.blank)
    }
}

impl<I: Instance, T: Default> IndexMut<I> for Sparse<I, T> {
    #[inline]
    fn index_mut(&mut self, instance: I) -> &mut T {
        if instance.index() >= self.values.len() {
            std::hint::cold_path();
            self.values.resize_with(instance.index() + 1, T::default);
        }
        &mut self.values[instance.index()]
    }
}

/// An address in host memory as the device uses it: after an IOMMU, not a physical address.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[display("{_0:#x}")]
pub struct BusAddr(pub u64);

impl Add<usize> for BusAddr {
    type Output = Self;

    /// Adds an offset. The sum wraps, because the guest chooses the base.
    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }
}
