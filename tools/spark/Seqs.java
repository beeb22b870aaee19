package org.apache.spark.shuffle.faro;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.ClassUtils;
import scala.collection.immutable.Nil$;

/**
 * Scala's Seq is scala.collection.Seq in 2.12 and scala.collection.immutable.Seq in 2.13, so what
 * takes or returns one cannot be linked to under both. These reach it by reflection. call()
 * also serves for methods whose parameters differ between releases of Spark.
 */
final class Seqs {
    private Seqs() {}

    /** The result is a Seq under both releases of Scala. */
    @SuppressWarnings("unchecked")
    static <T> scala.collection.immutable.List<T> of(List<T> items) {
        var list = (scala.collection.immutable.List<T>)(Object)Nil$.MODULE$;
        for (int i = items.size() - 1; i >= 0; i--)
            list = list.$colon$colon(items.get(i));
        return list;
    }

    static <T> List<T> items(scala.collection.Seq<T> seq) {
        List<T> items = new ArrayList<>();
        for (scala.collection.Iterator<T> each = seq.iterator(); each.hasNext();)
            items.add(each.next());
        return items;
    }

    /** The items of the Seq that a method without arguments returns. */
    @SuppressWarnings("unchecked")
    static <T> List<T> get(Object target, String name) {
        return items((scala.collection.Seq<T>)call(target, name));
    }

    static Object call(Object target, String name, Object... arguments) {
        try {
            for (Method method : target.getClass().getMethods())
                if (method.getName().equals(name) && takes(method, arguments))
                    return method.invoke(target, arguments);
            throw new NoSuchMethodException(name);
        } catch (ReflectiveOperationException failure) {
            throw explain(failure, target.getClass().getName() + "." + name);
        }
    }

    static <T> T construct(Class<T> type, Object... arguments) {
        try {
            for (Constructor<?> constructor : type.getConstructors())
                if (takes(constructor, arguments))
                    return type.cast(constructor.newInstance(arguments));
            throw new NoSuchMethodException(type.getName());
        } catch (ReflectiveOperationException failure) {
            throw explain(failure, type.getName());
        }
    }

    private static boolean takes(Executable callee, Object[] arguments) {
        return ClassUtils.isAssignable(ClassUtils.toClass(arguments), callee.getParameterTypes());
    }

    private static RuntimeException explain(ReflectiveOperationException failure, String callee) {
        return failure.getCause() instanceof RuntimeException thrown
            ? thrown
            : new IllegalStateException("faro cannot call " + callee, failure);
    }
}
