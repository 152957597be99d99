// The server's lists and nodes, for range loops and checked casts.
#pragma once

#include <type_traits>

#include "pg/server.h"

extern "C" {
#include "nodes/pg_list.h"
}

namespace braid::pg {

// The list must not change during the loop.
template <class T>
class ListItems {
public:
    struct Iterator {
        const ListCell* cell;

        T operator*() const {
            if constexpr (std::is_pointer_v<T>)
                return static_cast<T>(cell->ptr_value);
            else
                return cell->oid_value;
        }
        void operator++() { ++cell; }
        bool operator==(const Iterator&) const = default;
    };

    explicit ListItems(const List* list) : list_(list) {}
    Iterator begin() const { return {list_head(list_)}; }
    Iterator end() const { return {list_head(list_) + list_length(list_)}; }

private:
    const List* list_;
};

// `for (RestrictInfo* clause : items<RestrictInfo>(list))`
template <class T>
ListItems<T*> items(const List* list) {
    return ListItems<T*>(list);
}

inline ListItems<Oid> oids(const List* list) {
    return ListItems<Oid>(list);
}

template <class T>
T* item(const List* list, int position) {
    return static_cast<T*>(list_nth(list, position));
}

template <class T>
T* node_if(void* node, NodeTag tag) {
    return node != nullptr && nodeTag(node) == tag ? static_cast<T*>(node) : nullptr;
}

inline Node* as_node(void* node) {
    return static_cast<Node*>(node);
}

}  // namespace braid::pg

// The node as that type, or null if it is of another.
#define BRAID_NODE_IF(type, node) braid::pg::node_if<type>(node, T_##type)
