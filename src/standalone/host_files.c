/* Which of the host's libraries and data files the standalone program does without, or looks for.
 */
#include <dlfcn.h>
#include <langinfo.h>
#include <locale.h>
#include <pci/pci.h>
#include <string.h>
#include <unistd.h>

#include "base/build.h"
#include "standalone/wrap.h"

#define HWDATA_PCI_IDS "/usr/share/hwdata/pci.ids"

WRAPS(dlopen);
WRAPS(setlocale);
REAL(setlocale);
WRAPS(pci_alloc);
REAL(pci_alloc);

bool build__is_standalone(void)
{
    return true;
}

/* libdw asks for libdebuginfod, and SQLite for extensions. */
void *wrapped_dlopen(const char *path __attribute__((unused)), int flags __attribute__((unused)))
{
    return NULL;
}

/* Any other character set needs a module, and platio writes only ASCII to it anyway. */
char *wrapped_setlocale(int category, const char *locale)
{
    char *name = real_setlocale(category, locale);

    if (name && locale && (category == LC_CTYPE || category == LC_ALL) &&
        strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        return real_setlocale(category, "C");
    return name;
}

/* The library knows only Debian's place for the names of devices. */
struct pci_access *wrapped_pci_alloc(void)
{
    struct pci_access *bus = real_pci_alloc();

    if (!access(HWDATA_PCI_IDS, R_OK))
        pci_set_name_list_path(bus, HWDATA_PCI_IDS, 0);
    return bus;
}
