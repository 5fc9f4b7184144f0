/* The native methods of com.example.Reads. */
#include <fcntl.h>
#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096

JNIEXPORT void Java_com_example_Reads_readNatively(JNIEnv *env, jclass class, jstring path,
                                                   jint offset)
{
    static char block[BLOCK] __attribute__((aligned(BLOCK)));
    const char *name = (*env)->GetStringUTFChars(env, path, NULL);
    int fd = open(name, O_RDONLY | O_DIRECT);

    (void)class;
    if (pread(fd, block, BLOCK, offset) != BLOCK)
        abort();
    close(fd);
    (*env)->ReleaseStringUTFChars(env, path, name);
}

JNIEXPORT void Java_com_example_Reads_callBack(JNIEnv *env, jclass class)
{
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "read", "()V"));
    if ((*env)->ExceptionCheck(env))
        abort();
}
