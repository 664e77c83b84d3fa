// A mock of an OpenCL driver that lists cl_khr_gl_sharing, makes a context for it, and then refuses every buffer.
// It is linked against the real loader, which supplies all the other functions.
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

enum { CL_DEVICE_EXTENSIONS = 0x1030, CL_INVALID_GL_OBJECT = -60 };

#define REAL(function) ((__typeof__(&function))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #function))

int clGetDeviceInfo(void* device, unsigned name, size_t room, void* value, size_t* size) {
    static const char extensions[] = "cl_khr_gl_sharing";
    if (name != CL_DEVICE_EXTENSIONS) return REAL(clGetDeviceInfo)(device, name, room, value, size);
    if (value && room >= sizeof extensions) memcpy(value, extensions, sizeof extensions);
    if (size) *size = sizeof extensions;
    return 0;
}

void* clCreateContext(void* properties, unsigned count, void* devices, void* notify, void* data, int* status) {
    return REAL(clCreateContext)(NULL, count, devices, notify, data, status);
}

void* clCreateFromGLBuffer(void* context, unsigned long flags, unsigned name, int* status) {
    *status = CL_INVALID_GL_OBJECT;
    return NULL;
}
