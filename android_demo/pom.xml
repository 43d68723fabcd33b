<?xml version="1.0" encoding="UTF-8"?>
<!-- Only a list of what build.sh and test.sh fetch. The Gradle files name the same versions. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.privsdk</groupId>
  <artifactId>build-tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- Packed into the app, with onnxruntime-android, which scripts/fetch.sh gets. -->
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>2.13.2</version>
    </dependency>

    <!-- Android 15's classes, aapt2 with the framework's resources, a shrinker and a dexer. -->
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>15-robolectric-13954326</version>
    </dependency>
    <dependency>
      <groupId>org.apktool</groupId>
      <artifactId>apktool-lib</artifactId>
      <version>3.0.3</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.guardsquare</groupId>
      <artifactId>proguard-base</artifactId>
      <version>7.7.0</version>
    </dependency>
    <dependency>
      <groupId>com.jakewharton.android.repackaged</groupId>
      <artifactId>dalvik-dx</artifactId>
      <version>16.0.1</version>
    </dependency>

    <!-- Tests. -->
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all-instrumented</artifactId>
      <version>15-robolectric-13954326-i7</version>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>1.26.0</version>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>robolectric</artifactId>
      <version>4.16.1</version>
      <exclusions>
        <!-- 160 MB for drawing and SQLite, which no test uses. -->
        <exclusion>
          <groupId>org.robolectric</groupId>
          <artifactId>nativeruntime-dist-compat</artifactId>
        </exclusion>
        <!-- Only in Google's repository. scripts/androidx-test.sh stands in for them. -->
        <exclusion>
          <groupId>androidx.test</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>androidx.test.espresso</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
