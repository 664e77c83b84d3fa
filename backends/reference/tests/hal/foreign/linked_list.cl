#include "prelude.h"

typedef struct Node { private struct Node *next; uint value; } Node;

KERNEL {
    Node nodes[6];
    private Node *head = 0;
    for (uint i = 0; i < 6; i++) {
        nodes[i].value = IN(i);
        private Node *private *link = &head;
        while (*link && (*link)->value < nodes[i].value) link = &(*link)->next;
        nodes[i].next = *link;
        *link = &nodes[i];
    }
    global uint *cursor = &OUT(0);
    for (; head; head = head->next) *cursor++ = head->value + (head - nodes);
}
