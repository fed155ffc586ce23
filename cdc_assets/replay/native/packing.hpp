// MessagePack in its shortest spelling, which is the one that `frames.Packed` gives.
#pragma once

#include "text.hpp"

namespace replay {

inline void pack_tagged(std::string& packed, unsigned tag, uint64_t number, int byte_count) {
    packed += static_cast<char>(tag);
    while (byte_count--) packed += static_cast<char>(number >> 8 * byte_count);
}

inline void pack_array_start(std::string& packed, size_t length) {
    if (length < 16) return pack_tagged(packed, 0x90 | static_cast<unsigned>(length), 0, 0);
    length <= UINT16_MAX ? pack_tagged(packed, 0xDC, length, 2) : pack_tagged(packed, 0xDD, length, 4);
}

inline void pack_count(std::string& packed, uint64_t count) {
    if (count < 128) return pack_tagged(packed, static_cast<unsigned>(count), 0, 0);
    const int doublings = (count > UINT8_MAX) + (count > UINT16_MAX) + (count > UINT32_MAX);
    pack_tagged(packed, 0xCC + doublings, count, 1 << doublings);
}

inline void pack_string(std::string& packed, Text text) {
    if (text.size() < 32) {
        pack_tagged(packed, 0xA0 | static_cast<unsigned>(text.size()), 0, 0);
    } else {
        const int doublings = (text.size() > UINT8_MAX) + (text.size() > UINT16_MAX);
        pack_tagged(packed, 0xD9 + doublings, text.size(), 1 << doublings);
    }
    packed += text;
}

}  // namespace replay
