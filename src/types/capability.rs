//! What an export is able to record.

bitflags::bitflags! {
    /// The facts that an export states. Without one, a figure that depends on it is unknown rather than zero.
    ///
    /// The bits are part of the imported database's format.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Capabilities: u8 {
        const ORDER_IDS = 1;
        const REFUNDS = 1 << 1;
        const RETURNS = 1 << 2;
        const CANCELLATIONS = 1 << 3;
        const DISCOUNTS = 1 << 4;
        const SHIPPING = 1 << 5;
        const CUSTOMERS = 1 << 6;
        /// Without it, each refund is a returned order of its own, and the order that it refunds stays counted.
        const REFUNDS_IN_ORDERS = 1 << 7;
    }
}

impl Capabilities {
    /// Returns the plural noun for one capability, as a note uses it.
    pub fn get_noun(self) -> &'static str {
        match self {
            Self::ORDER_IDS => "order numbers",
            Self::REFUNDS => "refunds",
            Self::RETURNS => "returns",
            Self::CANCELLATIONS => "cancellations",
            Self::DISCOUNTS => "discounts",
            Self::CUSTOMERS => "customers",
            _ => "shipping fees",
        }
    }
}
