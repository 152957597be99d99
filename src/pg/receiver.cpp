#include "pg/receiver.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace braid::pg {

void check_column_types(TupleDesc columns, std::span<const Oid> types) {
    bool fits = columns->natts == std::ssize(types);
    for (int i = 0; fits && i < columns->natts; ++i) {
        const Oid type = TupleDescAttr(columns, i)->atttypid;
        fits = type == types[i] || call(getBaseType, type) == types[i];
    }
    if (!fits)
        throw Error(ERRCODE_DATATYPE_MISMATCH,
                    "a table or a column was renamed or replaced during the search");
}

RowReceiver::RowReceiver(std::span<const Oid> types, FunctionRef<void(TupleTableSlot*)> take)
    : callbacks_(*None_Receiver), types_(types), take_(take) {
    // SPI takes a query whose rows go nowhere for a utility statement.
    callbacks_.mydest = DestTuplestore;
    callbacks_.rStartup = [](DestReceiver* callbacks, int, TupleDesc columns) {
        if (const RowReceiver& self = of(callbacks); !self.types_.empty())
            fence([&] { check_column_types(columns, self.types_); });
    };
    callbacks_.receiveSlot = [](TupleTableSlot* row, DestReceiver* callbacks) {
        RowReceiver& self = of(callbacks);
        slot_getallattrs(row);
        fence([&] {
            const InContext in_row(self.row_memory_.get());
            self.take_(row);
        });
        self.row_memory_.reset();
        return true;
    };
}

}  // namespace braid::pg
