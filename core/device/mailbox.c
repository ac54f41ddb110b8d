// Mailboxes, cut from slabs because mapping host memory is slow.
#include <pthread.h>

#include "device/driver.h"

enum { SLAB_MAILBOXES = 512 };

typedef union Mailbox {
  union Mailbox *next_spare;
  char bytes[MAILBOX_BYTES];
} Mailbox;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Mailbox *spares[MAX_DEVICES];

Status device_take_mailbox(Device *device, void **mailbox) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&lock);
  Mailbox *spare = spares[device->slot];
  if (spare) spares[device->slot] = spare->next_spare;
  pthread_mutex_unlock(&lock);
  if (!spare) {
    void *slab;
    TRY(device->driver->allocate_mapped(device, SLAB_MAILBOXES * sizeof(Mailbox), &slab));
    spare = slab;
    for (int i = 1; i < SLAB_MAILBOXES; i++) device_return_mailbox(device, spare + i);
  }
  *mailbox = spare;
  return STATUS_OK;
}

void device_return_mailbox(Device *device, void *mailbox) {
  if (device_forked()) return;
  Mailbox *spare = mailbox;
  pthread_mutex_lock(&lock);
  spare->next_spare = spares[device->slot];
  spares[device->slot] = spare;
  pthread_mutex_unlock(&lock);
}
